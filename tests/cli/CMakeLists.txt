if (TARGET tapegrad_cli)
file(GLOB sources CONFIGURE_DEPENDS *.cpp) tapegrad_add_test(cli tapegrad ${sources})
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator) target_compile_definitions(
        test_cli PRIVATE TAPEGRAD_PROGRAM = "$<TARGET_FILE:tapegrad_cli>" TAPEGRAD_EMULATOR = "${emulator}")
        target_link_libraries(test_cli PRIVATE PkgConfig::jansson)
            add_dependencies(test_cli tapegrad_cli tapegrad_gradcheck) endif()
