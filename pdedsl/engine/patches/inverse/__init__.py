"""Inverse problems on patches: constants and fields that are to be found from measurements."""
