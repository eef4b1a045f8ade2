CXX = g++
CXXFLAGS = -O2 -DNDEBUG -Ilib/vendor/src $(BY_HAND)
VPATH = lib/vendor/src

app: main.o allocator.o indexcodec.o simplifier.o vcacheoptimizer.o vertexcodec.o vfetchoptimizer.o
	$(CXX) $(CXXFLAGS) $^ -o $@
