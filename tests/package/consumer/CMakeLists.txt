# A project that uses tapegrad: installed, or from the folder in SOURCE, or from the git URL in URL.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES ${LANGUAGE})

if(SOURCE)
  add_subdirectory(${SOURCE} tapegrad)
elseif(URL)
  include(FetchContent)
  FetchContent_Declare(tapegrad GIT_REPOSITORY ${URL} GIT_TAG ${TAG})
  FetchContent_MakeAvailable(tapegrad)
else()
  find_package(tapegrad 0.1 REQUIRED)
endif()

set_source_files_properties(main.c PROPERTIES LANGUAGE ${LANGUAGE})
foreach(library IN LISTS LIBRARIES)
  add_executable(with_${library} main.c)
  target_link_libraries(with_${library} PRIVATE tapegrad::${library})
endforeach()
