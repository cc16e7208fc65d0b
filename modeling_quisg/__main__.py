from dialogue_qa import main

raise SystemExit(main())
