void setup() {
  size(640, 360);
}

void draw() {
  ellipse(50, 50, 80, 80);
}
