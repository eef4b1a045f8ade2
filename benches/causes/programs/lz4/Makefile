VPATH = lib/liblz4/lib
CPPFLAGS = -DNDEBUG -Ilib/liblz4/lib

app: main.o lz4.o
	$(CC) $^ -o $@
