set(sources base_test.cpp matmul_test.cpp tape_test.cpp layers_test.cpp optimizer_test.cpp trainer_test.cpp
  transformer_test.cpp)
tapegrad_add_test(engine tapegrad ${sources})
tapegrad_add_test(engine64 tapegrad64 ${sources})
