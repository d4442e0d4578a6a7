const char *TF_Version(void);
