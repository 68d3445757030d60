file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tapegrad_add_test(data tapegrad ${sources})
target_link_libraries(test_data PRIVATE PkgConfig::utf8proc)
