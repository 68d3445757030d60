tapegrad_add_test(io tapegrad checkpoint_test.cpp format_test.cpp atomic_test.cpp model_test.cpp huggingface_test.cpp)
target_link_libraries(test_io PRIVATE ZLIB::ZLIB PkgConfig::jansson)
