#include <fstream>

int main() { return !(std::ifstream(WHISPER_MODEL_PATH) && std::ifstream(SAMPLE_PATH)); }
