
/* algo_id $id */
$result $name($parameters);
void load_$name(void);
void unload_$name(void);
