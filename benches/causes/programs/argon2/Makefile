VPATH = lib/argon2/src lib/argon2/src/blake2
CPPFLAGS = -DNDEBUG -DARGON2_NO_THREADS -Ilib/argon2/include

app: main.o argon2.o core.o ref.o encoding.o blake2b.o
	$(CC) $^ -o $@
