# Writes FILE's bytes to FILE.h, as the contents of an array initialiser.
file(READ ${FILE} hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE ${FILE}.h "${bytes}\n")
