#include "api/http/router.h"

const Route page_routes[] = {{0}};
