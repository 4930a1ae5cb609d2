ramie_sources += files('memory_stream.cpp')
