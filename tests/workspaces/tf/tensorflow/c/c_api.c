const char *TF_Version(void) { return "toy"; }
