cmake_minimum_required(VERSION 3.16)
project(run_stage CXX)

find_package(hitcube REQUIRED)
find_package(Threads REQUIRED)

add_executable(run_stage run_stage.cpp)
target_compile_features(run_stage PRIVATE cxx_std_17)
target_link_libraries(run_stage PRIVATE hitcube::hitcube Threads::Threads)
