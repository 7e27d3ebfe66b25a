"""The sizes that people send: what each axis is for, and valid requests with sizes that suit it."""
