add_executable(mpi_embed mpi_embed.cpp)
target_link_libraries(mpi_embed PRIVATE spillway::spillway MPI::MPI_C)
spillway_set_flags(mpi_embed)

if(SPILLWAY_TESTS)
  include(MpiTest)
  spillway_add_mpi_test(mpi_embed.three_ranks 3 mpi_embed)
endif()
