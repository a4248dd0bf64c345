add_subdirectory(classify)
