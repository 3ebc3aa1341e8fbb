version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - nilnil
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
      allow-unused: true # a line may need it on one OS only
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,testing.TB"
        - name: error-naming
        - name: error-return
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: superfluous-else
        - name: unreachable-code
        - name: unused-parameter
    lll:
      line-length: 120
      tab-width: 4
    # Each rule lists the packages of stet that its files may import. docs/architecture.md has the order.
    depguard:
      rules:
        redact:
          files: ["**/redact/*.go", "!$test"]
          list-mode: lax
          deny: &other-packages [{ pkg: stet/, desc: "see the package comment" }]
        platform:
          files: ["**/platform/**", "!$test"]
          list-mode: lax
          allow: [stet/platform]
          deny: *other-packages
        policy:
          files: ["**/policy/**", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/policy]
          deny: *other-packages
        policy-shell:
          files: ["**/policy/shell/**", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/policy/shell, stet/policy/programs]
          deny: *other-packages
        engine:
          files: ["**/engine/**", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine, stet/redact]
          deny: *other-packages
        format:
          files: ["**/engine/format/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform]
          deny: *other-packages
        namespace:
          files: ["**/engine/namespace/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$]
          deny: *other-packages
        store:
          files: ["**/engine/store/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/redact]
          deny: *other-packages
        journal:
          files: ["**/engine/journal/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$]
          deny: *other-packages
        history:
          files: ["**/engine/history/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine/format$
            - stet/engine/store$
            - stet/engine/journal$
            - stet/engine/history/lineindex$
          deny: *other-packages
        snapshot:
          files: ["**/engine/snapshot/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$, stet/engine/journal$, stet/engine/history$]
          deny: *other-packages
        maintenance:
          files: ["**/engine/maintenance/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine/format$
            - stet/engine/store$
            - stet/engine/journal$
            - stet/engine/history$
            - stet/engine/snapshot$
            - stet/engine/textmerge$
          deny: *other-packages
        textmerge:
          files: ["**/engine/textmerge/*.go", "!$test"]
          list-mode: lax
          deny: *other-packages
        onlycopy:
          files: ["**/engine/onlycopy/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$]
          deny: *other-packages
        lineindex:
          files: ["**/engine/history/lineindex/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$]
          deny: *other-packages
        review:
          files: ["**/engine/review/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$, stet/engine/history$, stet/engine/onlycopy$]
          deny: *other-packages
        plan:
          files: ["**/engine/rewind/plan/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine/format$
            - stet/engine/store$
            - stet/engine/history$
            - stet/engine/namespace$
            - stet/engine/textmerge$
            - stet/engine/rewind/disk$
            - stet/engine/rewind/gitdir$
            - stet/engine/rewind/permission$
          deny: *other-packages
        fs:
          files: ["**/fs/**", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine, stet/redact, stet/policy, stet/fs]
          deny: *other-packages
        agent:
          files: ["**/fs/agent/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/policy]
          deny: *other-packages
        sandbox:
          files: ["**/fs/sandbox/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform]
          deny: *other-packages
        desktoptrash:
          files: ["**/fs/desktoptrash/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$]
          deny: *other-packages
        intercept:
          files: ["**/fs/intercept/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine/format$
            - stet/engine/store$
            - stet/engine/journal$
            - stet/policy
            - stet/fs/agent$
            - stet/fs/attribution$
          deny: *other-packages
        attribution:
          files: ["**/fs/attribution/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/fs/agent$]
          deny: *other-packages
        guard:
          files: ["**/fs/guard/**", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$, stet/fs/intercept$, stet/fs/guard]
          deny: *other-packages
        gofuse:
          files: ["**/fs/gofuse/**", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine/format$
            - stet/engine/store$
            - stet/fs/intercept$
            - stet/fs/desktoptrash$
            - stet/fs/gofuse
          deny: *other-packages
        cgofuse:
          files: ["**/fs/cgofuse/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine/format$, stet/engine/store$, stet/fs/intercept$]
          deny: *other-packages
        frontend:
          files: ["**/fs/frontend/*.go", "!$test"]
          list-mode: lax
          allow: [stet/fs/gofuse$, stet/fs/cgofuse$]
          deny: *other-packages
        rpc:
          files: ["**/fs/rpc/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine, stet/redact, stet/policy, stet/fs/sandbox$]
          deny: *other-packages
        workspace:
          files: ["**/fs/workspace/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine, stet/redact, stet/policy, stet/fs/frontend$, stet/fs/rpc$]
          deny: *other-packages
        server:
          files: ["**/fs/server/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine
            - stet/redact
            - stet/policy
            - stet/fs/agent$
            - stet/fs/attribution$
            - stet/fs/frontend$
            - stet/fs/guard$
            - stet/fs/intercept$
            - stet/fs/rpc$
            - stet/fs/sandbox$
            - stet/fs/workspace$
          deny: *other-packages
        client:
          files: ["**/fs/client/*.go", "!$test"]
          list-mode: lax
          allow:
            - stet/platform
            - stet/engine
            - stet/redact
            - stet/policy
            - stet/fs/frontend$
            - stet/fs/rpc$
            - stet/fs/sandbox$
            - stet/fs/server$
            - stet/fs/workspace$
          deny: *other-packages
        hook-install:
          files: ["**/fs/hook/install/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/fs/agent$, stet/fs/workspace$]
          deny: *other-packages
        ui:
          files: ["**/cmd/stet/ui/*.go", "!$test"]
          list-mode: lax
          allow: [stet/platform, stet/engine, stet/redact, stet/policy]
          deny: *other-packages
        fuse-libraries:
          files: ["$all", "!**/fs/gofuse/**", "!**/fs/cgofuse/**", "!$test"]
          deny:
            - { pkg: github.com/hanwen/go-fuse, desc: only a front end imports a FUSE library }
            - { pkg: github.com/winfsp/cgofuse, desc: only a front end imports a FUSE library }

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
