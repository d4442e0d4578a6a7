exports_files(["LICENSE"])
