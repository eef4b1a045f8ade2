CC = clang-22
CFLAGS = -O2 -w -Ilib/src/zlib $(BY_HAND)
VPATH = lib/src/zlib

app: main.o adler32.o compress.o crc32.o deflate.o inflate.o inffast.o inftrees.o trees.o uncompr.o zutil.o
	$(CC) $(CFLAGS) $^ -o $@
