#include "api/http/router.h"

const Route preview_routes[] = {{0}};
