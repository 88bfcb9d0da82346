cmake_minimum_required(VERSION 3.16)
project(event_loop CXX)

find_package(hitcube 0.1 REQUIRED)

add_executable(event_loop event_loop.cpp)
target_compile_features(event_loop PRIVATE cxx_std_17)
target_link_libraries(event_loop PRIVATE hitcube::hitcube)
