$defined
$result $name($parameters, int algo_id) {
  switch (algo_id) {
$cases  default: return $invalid;
  }
}

$result ${name}_default($parameters) {
  return $name($arguments, 0);
}

int ${name}_get_num_algos(void) {
  return $count;
}

void load_$name(void) {
$loads}

void unload_$name(void) {
$unloads}
