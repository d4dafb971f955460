cmake_minimum_required(VERSION 3.25)
project(shipped LANGUAGES CXX CUDA)
include(../library.cmake)
