
$result $name($parameters, int algo_id);
$result ${name}_default($parameters);
int ${name}_get_num_algos(void);
void load_$name(void);
void unload_$name(void);
$declared