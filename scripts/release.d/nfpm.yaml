# scripts/release runs nfpm in the directory that it has filled for one target.
name: stet
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
section: utils
maintainer: The stet project
description: |-
  Keep whatever a process destroys in a directory, and put it back
  stet wraps a project in a mount that moves deleted and overwritten files
  into a store, from which one command restores them.
recommends:
  - fuse3
contents:
  - { src: stet, dst: /usr/bin/stet }
  - { src: man/*.1.gz, dst: /usr/share/man/man1/ }
  - { src: completions/stet.bash, dst: /usr/share/bash-completion/completions/stet }
  - { src: completions/stet.fish, dst: /usr/share/fish/vendor_completions.d/stet.fish }
  - { src: completions/stet.zsh, dst: /usr/share/zsh/vendor-completions/_stet, packager: deb }
  - { src: completions/stet.zsh, dst: /usr/share/zsh/site-functions/_stet, packager: rpm }
  - { src: "*.md", dst: /usr/share/doc/stet/ }
  - { src: docs/*, dst: /usr/share/doc/stet/docs/ }
