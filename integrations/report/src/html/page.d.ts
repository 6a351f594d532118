// The data that html.rs puts into the page, with the fields that page.js adds.

type Seconds = number | null;

interface SourceFile {
  source: string;
  seconds: Seconds;
  library: string | null;
  provides: number[];
  uses: number[];
  uses_own_modules: boolean;
  name: string;
  /** Its place on the critical path. */
  step: number | null;
}

interface FortranModule {
  name: string;
  source: string;
  rebuilds: number;
  rebuild_seconds: Seconds;
  new_name_rebuilds: number;
  commits: number | null;
  rank: number;
  users: SourceFile[];
  providers: SourceFile[];
}

interface Advice {
  source: string;
  lines: number[];
  public: string[];
  change: string;
  saving: string;
  rebuilds: number;
  rebuild_seconds: Seconds;
  critical_path_seconds: Seconds;
}

interface Span {
  file: number | null;
  output: string;
  start: number;
  seconds: number;
  lane: number;
}

interface PageData {
  report: {
    build: string;
    root: string;
    uses_fortmod: boolean;
    command: string | null;
    seconds: Seconds;
    parallelism: number;
    files: SourceFile[];
    critical_path: { file: number; seconds: Seconds }[];
    modules: FortranModule[];
    predictions: { jobs: number; seconds: Seconds; seconds_modules_first: Seconds; seconds_with_fortmod: Seconds }[];
    can_write_modules_first: boolean;
    advice: Advice[];
    differing_modules: { name: string; devices: string[]; declarations: string[] }[] | null;
    notes: string[];
  };
  timelines: { title: string; spans: Span[] }[];
  lastBuild: string[];
}

interface Column<Row> {
  title: string;
  /** What the column is sorted by, and shown unless there is `show`. */
  value: (row: Row) => string | number | null;
  show?: (row: Row) => Node | string | null;
  isNumber?: boolean;
  /** The lowest comes first. */
  isRank?: boolean;
}
