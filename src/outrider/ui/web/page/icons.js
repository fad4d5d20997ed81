import { createElement } from 'react'

const PATHS = {
  team:
    'M6 7.5a2.25 2.25 0 1 0 0-4.5 2.25 2.25 0 0 0 0 4.5ZM1.8 13.2a4.2 4.2 0 0 1 8.4 0' +
    'M10.5 3.2a2.25 2.25 0 0 1 0 4.1M12 9.6a4.2 4.2 0 0 1 2.3 3.6',
  role: 'M8 7.5A2.5 2.5 0 1 0 8 2.5a2.5 2.5 0 0 0 0 5ZM3.2 13.7a4.8 4.3 0 0 1 9.6 0',
  edit: 'M2.5 13.5 3 10.7l7.8-7.8 2.3 2.3L5.3 13Z',
  stop: 'M4.5 4.5h7v7h-7Z',
  undo: 'M5.5 3 2.5 6l3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H7',
  redo: 'm10.5 3 3 3-3 3m3-3H6a3.5 3.5 0 0 0 0 7h3',
  down: 'm4 6 4 4 4-4',
  up: 'm4 10 4-4 4 4',
  remove: 'm4 4 8 8m0-8-8 8',
  completed: 'm3.5 8.5 3 3 6-7',
  in_progress: 'M3 8h10M9 4l4 4-4 4',
  pending: 'M8 12.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9Z',
  blocked: 'M6 4v8m4-8v8',
}

export function Icon({ name, size = 14 }) {
  const box = { width: size, height: size, viewBox: '0 0 16 16' }
  const props = { className: `or-icon or-icon-${name}`, 'aria-hidden': true, ...box }
  return createElement('svg', props, createElement('path', { d: PATHS[name] }))
}
