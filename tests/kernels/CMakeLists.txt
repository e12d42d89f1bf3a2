foreach(name elementwise product reduce windows)
  pd_add_test(kernels/${name} pd_kernels_emulated pd_kernels)
endforeach()
