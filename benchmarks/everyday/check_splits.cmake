# Runs the everyday programs on one device and on three, where their results must have the same bits.
#   cmake -DBENCH=PROGRAM -DSET=tuned|varied|solvers|arrays -P check_splits.cmake
foreach(split 1 3)
  execute_process(COMMAND ${BENCH} everyday --set ${SET} --devices cpu --split ${split}
                          --block-size 1MiB --scale 0.0005 --runs 1 --json ${SET}_${split}.json
                  COMMAND_ERROR_IS_FATAL ANY)
  file(READ ${SET}_${split}.json report_${split})
endforeach()

string(JSON count LENGTH "${report_1}" workloads)
math(EXPR last "${count} - 1")
foreach(i RANGE ${last})
  string(JSON name GET "${report_1}" workloads ${i} name)
  string(JSON on_one GET "${report_1}" workloads ${i} sketches)
  string(JSON on_three GET "${report_3}" workloads ${i} sketches)
  if(NOT on_one STREQUAL on_three)
    message(SEND_ERROR "${name} gives ${on_one} on one device, and ${on_three} on three")
  endif()
endforeach()
