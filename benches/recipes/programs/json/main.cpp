// Reads JSON, and writes it as text and as MessagePack. Usage: app FILE
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

int main(int count, char **words) {
  if (count != 2) return 2;
  std::ifstream file(words[1]);
  auto value = nlohmann::json::parse(file);
  std::cout << value.dump(2) << nlohmann::json::to_msgpack(value).size() << '\n';
}
