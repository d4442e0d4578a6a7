#include <fstream>
#include <iostream>
#include <map>
#include <string>

#include "ggml.h"

int main(int count, char **words) {
  std::map<std::string, std::string> flags{{"-m", "models/ggml-base.en.bin"}};
  for (int i = 1; i + 1 < count; i += 2) flags[words[i]] = words[i + 1];
  float weight, sound;
  if (!(std::ifstream(flags["-f"]) >> sound)) {
    std::cerr << "error: no input files specified\n";
    return 2;
  }
  if (!(std::ifstream(flags["-m"]) >> weight)) {
    std::cerr << "error: the model could not be read\n";
    return 3;
  }
  std::cout << ggml_scale(sound, weight) << "\n";
}
