cmake_minimum_required(VERSION 3.25)
project(mixed LANGUAGES CXX CUDA)
include(../library.cmake)
