#!/bin/sh
set -eu
mkdir -p package packages/lib packages/app
echo '{"name":"dep","version":"1.0.0"}' >package/package.json && echo 'module.exports = 42' >package/index.js
tar czf dep.tgz package
echo 'packages: ["packages/*"]' >pnpm-workspace.yaml && echo '{}' >package.json
echo '{"name":"lib","dependencies":{"dep":"file:../../dep.tgz"}}' >packages/lib/package.json
echo 'module.exports = require("dep")' >packages/lib/index.js
echo '{"name":"app","dependencies":{"lib":"workspace:*"}}' >packages/app/package.json
pnpm install --offline --silent --store-dir "$HOME/pnpm-store"
cd packages/app && node -p 'require("lib")'
