//! The device: its memory, its launches, and the faults that can be injected into it.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use crate::checker::{Checker, Clock};
use crate::error::{Error, Result};
use crate::heap::Heap;
use crate::log::Log;
use crate::machine::{Machine, Shape};
use crate::ptx::{self, Kernel};
use crate::records::{Counters, Launch, Record};
use crate::settings::{Check, Settings};

/// The value of one parameter of a kernel.
pub enum Argument<'a> {
    /// A pointer to a copy of these words. They are copied back after the launch.
    Buffer(&'a mut [u32]),
    /// A pointer to as many unwritten words. They are copied here after the launch.
    Output(&'a mut [u32]),
    /// The parameter's own bytes.
    Value(&'a [u8]),
}

/// An interpreted GPU. Every call has finished when it returns.
pub struct Device {
    pub(crate) settings: Settings,
    pub(crate) heap: Heap,
    pub(crate) log: Log,
    clock: Clock,
    /// The launches since the seed was set.
    launches: u64,
    is_lost: bool,
    is_dropping: bool,
}

impl Device {
    /// A device with empty memory. It fails if the log cannot be created.
    pub fn new(settings: Settings) -> Result<Device> {
        Ok(Device {
            heap: Heap::new(settings.memory_bytes(), settings.check != Check::Off),
            log: Log::new(&settings)?,
            settings,
            clock: Clock::new(),
            launches: 0,
            is_lost: false,
            is_dropping: false,
        })
    }

    /// Runs the first kernel in the text of a module. Findings are in the result, and no error.
    pub fn run(&mut self, ptx: &str, shape: Shape, arguments: &mut [Argument]) -> Result<Launch> {
        let mut addresses = Vec::new();
        let launch = self.run_with(ptx, shape, arguments, &mut addresses);
        addresses.into_iter().try_for_each(|address| self.heap.free(address))?;
        launch
    }

    fn run_with(
        &mut self,
        ptx: &str,
        shape: Shape,
        arguments: &mut [Argument],
        addresses: &mut Vec<u64>,
    ) -> Result<Launch> {
        self.check_not_lost()?;
        let kernels = self.load(ptx)?;
        let kernel = kernels.first().ok_or_else(|| Error::Ptx("there is no kernel".into()))?;
        let mut values = Vec::new();
        for argument in arguments.iter() {
            let address = match argument {
                Argument::Value(bytes) => {
                    values.push(bytes.to_vec());
                    continue;
                }
                Argument::Output(words) => self.allocate(size_of_val(*words))?,
                Argument::Buffer(words) => {
                    let bytes = bytemuck::cast_slice(words);
                    let address = self.allocate(bytes.len())?;
                    self.heap.write(address, bytes.len())?.copy_from_slice(bytes);
                    address
                }
            };
            addresses.push(address);
            values.push(address.to_le_bytes().to_vec());
        }
        let values: Vec<_> = values.iter().map(Vec::as_slice).collect();
        let launch = self.launch(kernel, shape, &values)?;
        let buffers = arguments.iter_mut().filter_map(|argument| match argument {
            Argument::Buffer(words) | Argument::Output(words) => Some(words),
            Argument::Value(_) => None,
        });
        for (words, &address) in buffers.zip(addresses.iter()) {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
            bytes.copy_from_slice(self.heap.read(address, bytes.len())?);
        }
        Ok(launch)
    }

    /// The host waits for the device. After that, launches are no longer dropped.
    pub fn wait(&mut self) -> Result<()> {
        self.check_not_lost()?;
        self.is_dropping = false;
        self.log.write(&Record::Wait)
    }

    pub(crate) fn check_not_lost(&self) -> Result<()> {
        if self.is_lost { Err(Error::Lost) } else { Ok(()) }
    }

    pub(crate) fn allocate(&mut self, bytes: usize) -> Result<u64> {
        let address = self.heap.allocate(bytes, self.settings.seed);
        let bytes = bytes as u64;
        self.log.write(&match address {
            Ok(_) => Record::Allocate { bytes },
            Err(_) => Record::Refuse { bytes },
        })?;
        address
    }

    pub(crate) fn load(&mut self, text: &str) -> Result<Vec<Kernel>> {
        // Before parsing, since a module that is refused is the one most worth reading.
        if let Some(folder) = &self.settings.dump
            && let Some(name) = ptx::first_kernel_name(text)
        {
            let path = folder.join(format!("{name}.ptx"));
            std::fs::write(&path, text).map_err(|error| Error::Write(path, error))?;
        }
        ptx::parse(text, &self.settings, &mut self.heap)
    }

    pub(crate) fn launch(
        &mut self,
        kernel: &Kernel,
        shape: Shape,
        arguments: &[&[u8]],
    ) -> Result<Launch> {
        shape.check(kernel)?;
        let mut launch = Launch {
            kernel: kernel.name.clone(),
            cubes: shape.cube_count(),
            units: shape.unit_count(),
            shared_bytes: shape.all_shared_bytes(kernel) as u64,
            counters: Counters::default(),
            findings: Vec::new(),
        };
        let is_named = |part: &mut String| kernel.name.contains(part.as_str());
        self.is_lost |= self.settings.lose_at.take_if(is_named).is_some();
        self.is_dropping |= self.settings.drop_at.take_if(is_named).is_some();
        self.check_not_lost()?;
        if self.is_dropping {
            return Ok(launch);
        }

        self.launches += 1;
        let noise = Pcg64Mcg::seed_from_u64(self.settings.seed ^ self.launches.reverse_bits());
        let checker = Checker::new(&mut self.clock, self.settings.check != Check::Off)?;
        let (heap, settings) = (&mut self.heap, &self.settings);
        let mut machine = Machine::new(kernel, shape, arguments, heap, checker, noise, settings)?;
        let outcome = machine.run();
        // Also if the kernel was stopped: an unwritten read may explain a bad address.
        (launch.counters, launch.findings) = machine.into_results();
        self.log.print_faults(&launch);
        self.log.write(&Record::Launch(Box::new(launch.clone())))?;
        outcome.map(|()| launch)
    }
}
