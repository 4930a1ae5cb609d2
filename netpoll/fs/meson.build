ramie_sources += files('file.cpp', 'open.cpp', 'open_file.cpp')
