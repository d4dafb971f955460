cmake_minimum_required(VERSION 3.25)
project(stock LANGUAGES CXX CUDA)
include(../library.cmake)
