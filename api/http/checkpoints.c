#include "api/http/router.h"

const Route checkpoint_routes[] = {{0}};
