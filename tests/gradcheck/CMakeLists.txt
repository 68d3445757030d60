set(sources planted_test.cpp verdict_test.cpp ${PROJECT_SOURCE_DIR}/tools/gradcheck/cases.c)
tapegrad_add_test(gradcheck tapegrad ${sources} trace_test.cpp)
tapegrad_add_test(gradcheck64 tapegrad64 ${sources})
