VPATH = lib/vendor/src/dsp
CPPFLAGS = -DNDEBUG -U__SSE2__ -Ilib/vendor

app: main.o enc.o ssim.o cpu.o dec.o dec_clip_tables.o
	$(CC) $^ -o $@
