VPATH = lib/src/zlib
CPPFLAGS = -DNDEBUG -Ilib/src/zlib

app: main.o adler32.o crc32.o deflate.o inflate.o inffast.o inftrees.o trees.o zutil.o
	$(CC) $^ -o $@
