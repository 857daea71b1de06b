import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { unescape } from 'node:querystring';
import type { Element } from '@xmldom/xmldom';
import { messageOf } from '../../../base/errors.ts';
import { quote } from '../../../base/problems.ts';
import { problemAt, type Source } from './description.ts';
import { parseXml } from './xml.ts';

export interface Definition extends Source {
  key: string;
  /** Hadoop ignores an empty value, though it may still be final. */
  value: string;
  final: boolean;
}

/** For a site file with all that it includes. Hadoop's own defaults, with their descriptions, take a tenth. */
const MAX_BYTES = 2 * 1024 * 1024;
const MAX_FILES = 100;

/** The definitions in a site file and its includes, in the order in which Hadoop applies them. */
export function readSiteFile(file: string): Definition[] {
  return new SiteReader(dirname(file)).read(file, []);
}

class SiteReader {
  readonly #confDir: string;
  #bytes = 0;
  #files = 0;

  constructor(confDir: string) {
    this.#confDir = confDir;
  }

  read(file: string, includers: string[]): Definition[] {
    const root = parseXml(file, this.#bytesOf(file));
    if (includers.length === 0 && root.localName !== 'configuration') {
      throw problemAt(at(file, root), `starts with <${root.tagName}>; a site file holds one <configuration>`);
    }
    return this.#definitionsIn(root, file, includers);
  }

  #definitionsIn(element: Element, file: string, includers: string[]): Definition[] {
    const source = at(file, element);
    if (element.localName === 'property') return definitionOf(element, source);
    const included = element.localName === 'include' ? this.#include(element, source, includers) : undefined;
    return included ?? [...element.children].flatMap((child) => this.#definitionsIn(child, file, includers));
  }

  /** Undefined if its fallback applies. Even in an included file, a path starts at the configuration directory. */
  #include(element: Element, source: Source, includers: string[]): Definition[] | undefined {
    const href = element.getAttribute('href');
    if (!href) return [];
    const path = href.startsWith('file:') ? unescape(href.replace(/^file:(\/\/)?/, '')) : href;
    if (/^[a-z]+:\/\//i.test(path)) {
      throw problemAt(source, `includes ${quote(href)}, which is not fetched; save a copy and include that`);
    }
    const file = resolve(this.#confDir, path);
    if (!existsSync(file)) {
      if (childNamed(element, 'fallback')) return undefined;
      throw problemAt(source, `includes ${quote(href)}, which does not exist; copy it from the cluster too`);
    }
    const chain = [...includers, resolve(source.file)];
    if (chain.includes(file)) throw problemAt(source, `includes ${quote(href)}, and so itself; end the loop`);
    if (++this.#files > MAX_FILES) throw problemAt(source, `more than ${MAX_FILES} includes; merge some`);
    return this.read(file, chain);
  }

  #bytesOf(file: string): Buffer {
    let message;
    try {
      const stats = statSync(file);
      if (!stats.isFile()) message = 'is not a regular file; save the text to one';
      else if ((this.#bytes += stats.size) > MAX_BYTES)
        message = 'takes the configuration past 2 MiB; trim it';
      else return readFileSync(file);
    } catch (error) {
      message = `cannot be read (${messageOf(error)}); check its path and permissions`;
    }
    throw problemAt({ file }, message);
  }
}

function definitionOf(property: Element, source: Source): Definition[] {
  const field = (name: string) =>
    childNamed(property, name)?.textContent || property.getAttribute(name) || '';
  const key = field('name').trim();
  return key ? [{ ...source, key, value: field('value'), final: field('final') === 'true' }] : [];
}

function childNamed(element: Element, name: string): Element | undefined {
  return [...element.children].findLast(({ localName }) => localName === name);
}

function at(file: string, { lineNumber }: Element): Source {
  return { file, line: lineNumber };
}
