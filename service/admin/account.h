// What root creates in a data folder, the server's account could not open. So root does an admin's
// work as that account.
#pragma once

#include "common/error.h"

// If this process is root's and the data folder is another account's, it becomes that account for
// good. Before that, it gives the account the folder `gift`, if that is not null and is missing or
// empty.
bool account_adopt(const char *data, const char *gift, Error *err);
