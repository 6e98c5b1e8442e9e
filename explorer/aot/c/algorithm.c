
$prototypes
$result $name($parameters) {
$branches  return $invalid; /* No variant fits. */
}

void load_$name(void) {
$loads}

void unload_$name(void) {
$unloads}
