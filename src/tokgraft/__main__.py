from tokgraft.cli import main

raise SystemExit(main())
