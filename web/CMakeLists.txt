set(assets ${CMAKE_CURRENT_BINARY_DIR}/assets.inc)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS src/* static/* worker/*)
add_custom_command(OUTPUT ${assets} DEPENDS ${page_sources} bundle.mjs package-lock.json tsconfig.json
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/install page
  COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/bundle.mjs ${CMAKE_CURRENT_BINARY_DIR}
  COMMENT "Bundling the board's page")

add_library(garth_page STATIC page.cpp ${assets})
target_include_directories(garth_page PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
