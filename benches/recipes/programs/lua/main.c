// Runs a Lua script. Usage: app FILE
#include "lauxlib.h"
#include "lualib.h"

int main(int count, char **words) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  return count != 2 || luaL_dofile(state, words[1]);
}
