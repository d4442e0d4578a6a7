#pragma once

const unsigned VECTOR_SIZE = 32 * 1024 * 1024;
const int MOST_OPERATIONS = 512;
