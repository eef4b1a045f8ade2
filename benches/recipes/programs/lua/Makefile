CC = gcc
CFLAGS = -O2 -DLUA_USE_POSIX '-Dluai_makeseed(L)=1' -Ilib/lua-5.4.7 $(BY_HAND)
VPATH = lib/lua-5.4.7

app: main.o $(patsubst %.c,%.o,$(notdir $(wildcard lib/lua-5.4.7/*.c)))
	$(CC) $(CFLAGS) $^ -lm -o $@
