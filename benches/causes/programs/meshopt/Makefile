VPATH = lib/vendor/src
CPPFLAGS = -DNDEBUG -DMESHOPTIMIZER_NO_SIMD -Ilib/vendor/src

app: main.o vertexcodec.o vcacheoptimizer.o simplifier.o
	$(CXX) $^ -o $@
