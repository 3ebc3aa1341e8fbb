#!/bin/sh
set -eu
mkdir lib app
echo '{"name":"lib","version":"1.0.0","bin":{"hello":"hello.js"}}' >lib/package.json
printf '#!/usr/bin/env node\nconsole.log("hello")\n' >lib/hello.js
cd app && echo '{"name":"app"}' >package.json
npm install --offline --silent --no-audit --install-links ../lib
node_modules/.bin/hello && find node_modules | sort
