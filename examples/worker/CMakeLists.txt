cmake_minimum_required(VERSION 3.16)
project(worker LANGUAGES CXX)

set(PAGEHOP_LINKAGE shared CACHE STRING "Which of pagehop's libraries to link: shared or static")
find_package(pagehop 0.1 REQUIRED)

add_executable(worker file_system.cc json.cc main.cc)
target_compile_features(worker PRIVATE cxx_std_17)
target_link_libraries(worker PRIVATE pagehop::${PAGEHOP_LINKAGE})
