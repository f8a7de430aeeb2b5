import type { Chunks, UploadBody } from '../chunks.ts';

export interface ListedObject {
  key: string;
  sizeBytes: number;
}

/** One bucket, container or server. Each method retries transient errors. */
export interface Store {
  /** Returns undefined if the object does not exist. */
  read(key: string): Promise<Chunks | undefined>;
  /** Atomic: a partial object is never visible. */
  write(key: string, content: UploadBody): Promise<void>;
  /** Absent if the store supports only single files. */
  directories?: {
    /** Lists every object whose key starts with `prefix`, recursively. A trailing slash marks a directory. */
    list(prefix: string): AsyncIterable<ListedObject>;
    /** Succeeds if the object does not exist. */
    delete(key: string): Promise<void>;
  };
}
