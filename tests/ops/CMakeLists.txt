set(sources table_test.cpp corners_test.cpp nn_corners_test.cpp maths_test.cpp create_test.cpp print_test.cpp)
tapegrad_add_test(ops tapegrad ${sources})
tapegrad_add_test(ops64 tapegrad64 ${sources})
